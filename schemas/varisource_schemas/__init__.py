"""Wire contracts shared by lines, the library and the services."""
