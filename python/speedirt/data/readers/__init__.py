"""File readers, one module for each format. A new one subclasses `base.Reader`, and `detection` lists it."""
