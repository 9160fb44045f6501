"""Translate one output of a decision tree, as `learn/trees/prediction.py` computes it."""

from collections.abc import Sequence

from sqlglot import exp

from flowtool.data import Column
from flowtool.exchange.sql.builder import QueryBuilder
from flowtool.exchange.sql.categories import Category, index_labels
from flowtool.exchange.sql.expressions import Sql, cast_to_double, make_binary, make_case, make_chain
from flowtool.exchange.sql.inputs import ColumnSql
from flowtool.learn.trees.tree import ALL_BRANCHES, LEAF, MULTIWAY_SPLIT, Tree


class TreeTranslator:
    def __init__(self, builder: QueryBuilder, columns: Sequence[Column], features: Sequence[ColumnSql]) -> None:
        self._builder, self._features = builder, features
        self._label_codes = [index_labels(column.labels) for column in columns]

    def translate_tree(self, tree: Tree, output: int) -> Sql:
        """Return the tree's value at index `output`. Each subtree appears once, so the size is linear."""
        results: dict[int, Sql | float] = {}
        depths = [0] * tree.node_count
        for node in reversed(range(tree.node_count)):  # children follow their parent
            if tree.split_kinds[node] == LEAF:
                results[node] = float(tree.values[node, output])
                continue
            self._builder.progress_callback()
            children = range(tree.child_offsets[node], tree.child_offsets[node + 1])
            result = self._translate_split(tree, node, [results.pop(child) for child in children])
            depths[node] = 1 + max(depths[child] for child in children)
            if depths[node] == self._builder.dialect.max_case_depth:
                result, depths[node] = self._builder.define_variable("subtree", result), 0
            results[node] = result
        return cast_to_double(results[0])

    def _translate_split(self, tree: Tree, node: int, results: Sequence[Sql | float]) -> Sql:
        missing_branch, first_child = int(tree.missing_branches[node]), int(tree.child_offsets[node])
        if missing_branch != ALL_BRANCHES:
            branches = [branch for branch in range(len(results)) if branch != missing_branch]
            conditions = [(self._test_branches(tree, node, {branch}), results[branch]) for branch in branches]
            return make_case(conditions, results[missing_branch])
        # A missing value or an unseen label takes every branch, with the branch's fraction of the training weight.
        terms = []
        for branch, result in enumerate(results):
            if isinstance(result, float) and not result:
                continue
            weight = float(tree.weights[first_child + branch])
            fraction = weight / float(tree.weights[node]) if weight > 0 else 0.0
            factor = cast_to_double(make_case([(self._test_branches(tree, node, {None}), fraction)], 1.0))
            is_reached = self._test_branches(tree, node, {branch, None})
            terms.append(make_case([(is_reached, make_binary(exp.Mul, factor, result))], 0.0))
        return self._builder.sum_terms(terms)

    def _test_branches(self, tree: Tree, node: int, branches: set[int | None]) -> Sql:
        """Return the condition that a row's value selects one of `branches`, in which None is a missing value."""
        feature = self._features[tree.features[node]]
        if isinstance(feature, Category):
            codes = self._label_codes[tree.features[node]]
            if tree.split_kinds[node] == MULTIWAY_SPLIT:
                return feature.match_labels(lambda label: codes.get(label) in branches)
            label_set = set(tree.label_codes[tree.label_offsets[node] : tree.label_offsets[node + 1]].tolist())
            return feature.match_labels(
                lambda label: (int(codes[label] not in label_set) if label in codes else None) in branches
            )
        threshold = float(tree.thresholds[node])
        tests = {
            0: make_binary(exp.LTE, feature, threshold),
            1: make_binary(exp.GT, feature, threshold),
            None: make_binary(exp.Is, feature, None),
        }
        conditions = [test for branch, test in tests.items() if branch in branches]
        return make_chain(exp.Or, conditions or [make_binary(exp.EQ, 0, 1)]).unnest()
