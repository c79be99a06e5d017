"""The lane graph: straight lanes that meet only at nodes, in the formats that fleets load."""
