"""A Ray cluster on this machine, with a head and two workers, that talks to no other host."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import ray
from ray._private import ray_constants
from ray.cluster_utils import Cluster

WORKERS = 2
LOOPBACK = "127.0.0.1"
SETTINGS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "",  # or Ray would report that it does not report
    # Whatever its name says, this keeps Ray on loopback. Else it finds its address by routing to 8.8.8.8.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
}
# Ray looks for no accelerator whose number it is told. Of a TPU, it would ask the cloud's metadata service.
NODE = {"num_gpus": 0, "resources": {"TPU": 0}, "node_ip_address": LOOPBACK}


@contextmanager
def local_cluster() -> Iterator[Cluster]:
    """This process is connected to it. Its files, and the token that guards it, last as long as it does."""
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home,
        patch.dict(os.environ, SETTINGS, HOME=home, RAY_TMPDIR=home),
        patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),  # which was read at the import
    ):
        # Without this file Ray asks metadata services which cloud it is in, even with statistics off.
        Path(home, "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        cluster = Cluster()
        try:
            cluster.add_node(num_cpus=0, include_dashboard=False, **NODE)
            for _ in range(WORKERS):
                cluster.add_node(num_cpus=1, **NODE)
            ray.init(cluster.address)
            yield cluster
        finally:
            ray.shutdown()
            cluster.shutdown()
