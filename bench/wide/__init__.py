"""The cost of every feature, through every interface, at small, usual and large sizes."""
