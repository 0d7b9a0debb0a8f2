"""A stream's models and limits: ordering, fitting, uploading and promoting them."""
