"""A real Dask cluster and a real Spark session, each started once and bound to this machine."""

import importlib.util
import os
import shutil
import sys

import pytest


def require(present, what):
    if not present:
        stop = pytest.fail if os.environ.get("OLSKIT_REQUIRE_ALL") else pytest.skip
        stop(f"{what} is not available")


@pytest.fixture(scope="session")
def dask_client():
    require(importlib.util.find_spec("distributed"), "dask.distributed")
    from distributed import Client, LocalCluster

    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            processes=True,
            host="127.0.0.1",
            dashboard_address=None,
            # Without this the scheduler still serves its health pages on every interface.
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


def require_spark():
    require(importlib.util.find_spec("pyspark"), "pyspark")
    require(shutil.which("java") or os.environ.get("JAVA_HOME"), "Java")


def spark_settings(warehouse):
    return {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.warehouse.dir": str(warehouse),
    }


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    require_spark()
    from pyspark.sql import SparkSession

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        settings = spark_settings(tmp_path_factory.mktemp("warehouse"))
        session = SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()
    yield session
    session.stop()
