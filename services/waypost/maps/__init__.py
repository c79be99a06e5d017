"""Maps: the three file formats, masks and the drivable floor."""
