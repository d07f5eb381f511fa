"""Checks that the queries of docs/export.md give the same results in Spark as in DuckDB."""

import argparse
import tempfile
from pathlib import Path

from pyspark.sql import SparkSession

from fleet import FLEET_QUERY, TOTALS_QUERY, Host, example_hosts, query


def main() -> None:
    """Exports the example fleet and any further recordings, and queries them in both engines."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("hitm", type=Path)
    parser.add_argument("recordings", type=Path, nargs="*")
    arguments = parser.parse_args()
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
    }
    spark = SparkSession.Builder().master("local[2]").config(map=dict(settings)).getOrCreate()
    with tempfile.TemporaryDirectory() as scratch:
        fleet = Path(scratch, "fleet")
        others = [Host(path.name, path.resolve(), []) for path in arguments.recordings]
        for host in example_hosts(Path(scratch)) + others:
            host.export(arguments.hitm.resolve(), fleet)
        for table, sql in [("samples", TOTALS_QUERY), ("findings", FLEET_QUERY)]:
            files = fleet / f"*/{table}.parquet"
            spark.read.parquet(str(files)).createOrReplaceTempView(table)
            in_spark = [tuple(row) for row in spark.sql(sql).collect()]
            in_duckdb = query(sql, table, files)
            print(*in_spark, sep="\n")
            if not in_spark or in_spark != in_duckdb:
                raise SystemExit(f"DuckDB gives {in_duckdb}")
    print("Spark and DuckDB agree")


if __name__ == "__main__":
    main()
