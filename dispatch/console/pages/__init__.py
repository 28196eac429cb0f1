"""Every module here is imported, and adds its own URLs with `@page` and `@action`."""
