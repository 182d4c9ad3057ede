"""A Ray head without cores, and two nodes with one core each. Each line on standard input kills a node."""

import sys

from ray.cluster_utils import Cluster

if __name__ == "__main__":
    node_options = {"node_ip_address": "127.0.0.1", "object_store_memory": 200_000_000}
    cluster = Cluster(True, head_node_args=node_options | {"num_cpus": 0, "include_dashboard": False})
    nodes = [cluster.add_node(num_cpus=1, **node_options) for _ in range(2)]
    print("head", cluster.address, flush=True)
    for _ in sys.stdin:
        cluster.remove_node(nodes.pop(), allow_graceful=False)
    cluster.shutdown()
