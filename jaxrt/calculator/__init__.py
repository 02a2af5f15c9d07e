"""`jaxrt lens`: the numbers and the plots of a lens, apart from any scene."""
