"""Where the decisions are: exactly by `routes`, or learned by `options`."""
