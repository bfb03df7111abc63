"""A Spark Connect frame gives the fit that memory gives.

PySpark cannot hold a classic session and a Connect one together, so Connect gets its own process.
"""

import importlib.util
import json
import os
import subprocess
import sys

import pandas as pd
import pytest
from numpy.testing import assert_allclose

import olskit as ok


def test_spark_connect_fits_predicts_and_refuses_as_memory_does(tmp_path):
    from tests.backends import require, require_spark, spark_settings  # not in the child

    require_spark()
    require(importlib.util.find_spec("grpc"), "pyspark[connect]")
    # With SPARK_TESTING the server takes a free port, so no other server can answer in its place.
    settings = {"SPARK_TESTING": "1", "SPARK_LOCAL_IP": "127.0.0.1"}
    environment = os.environ | settings | {"PYSPARK_PYTHON": sys.executable}
    environment.pop("SPARK_REMOTE", None)
    command = [sys.executable, __file__, json.dumps(spark_settings(tmp_path))]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, timeout=600)
    assert done.returncode == 0, done.stderr.decode()[-4000:]


def check(session):
    from olskit.data.distributed import spark_frames

    spark_frames.FAN_IN = 2  # so that five partitions need more of the tree than a first pass has
    frame = session.range(2000, numPartitions=5).selectExpr(
        "id t", "sin(id) `x.1`", "sin(id) + cos(3 * id) y", "concat('g', id % 3) g"
    )
    assert "connect" in type(frame).__module__
    frame = frame.where("t >= 500")  # which empties the first partition
    rows = pd.DataFrame(frame.toArrow().to_pydict())

    fit, expected = (ok.ols("y ~ `x.1` + g", data) for data in (frame, rows))
    assert_allclose([fit.coef, fit.se], [expected.coef, expected.se], 1e-10)
    assert_allclose(fit.predict(frame).toArrow()["fit"], expected.fitted, 1e-10)
    with pytest.raises(ok.OlskitError, match=r"row \d+ of partition 4"):
        ok.ols("y ~ log(1900 - t)", frame)


if __name__ == "__main__":
    from pyspark.sql import SparkSession

    settings = json.loads(sys.argv[1]) | {"spark.connect.grpc.binding.address": "127.0.0.1"}
    connected = SparkSession.builder.remote("local[2]").config(map=settings).getOrCreate()
    try:
        check(connected)
    finally:
        connected.stop()
