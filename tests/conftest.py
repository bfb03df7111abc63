from tests.backends import dask_client, spark  # noqa: F401
