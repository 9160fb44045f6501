from flowtool import node

SPECIAL_NAMES = "<b>x</b>", "a_$_b_$", '"); import os'


def run_kmeans(table, k, *filters, **params):
    for name in filters:
        table = node(name)(data=table).data
    return node("kmeans", k=k, **{"method": "classic", **params})(data=table)
