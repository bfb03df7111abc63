"""The estimators. Each is a `Model` and its `Details`, in a file or folder of its own."""
