"""The built-in nodes, in palette order."""

from flowtool.engine.container import SubflowInput, SubflowOutput
from flowtool.engine.subflow import Subflow
from nodes.associators.association_rules import AssociationRules
from nodes.clusterers.apply_model import ApplyModel
from nodes.clusterers.canopy import Canopy
from nodes.clusterers.cobweb import Cobweb
from nodes.clusterers.constrained_kmeans import ConstrainedKMeans
from nodes.clusterers.dbscan import Dbscan
from nodes.clusterers.density_wrapper import DensityWrapper
from nodes.clusterers.em import ExpectationMaximization
from nodes.clusterers.farthest_first import FarthestFirst
from nodes.clusterers.fuzzy_cmeans import FuzzyCMeans
from nodes.clusterers.grid import GridClustering
from nodes.clusterers.hdbscan import Hdbscan
from nodes.clusterers.hierarchical import HierarchicalClustering
from nodes.clusterers.incremental_kmeans import IncrementalKMeans
from nodes.clusterers.kmeans import KMeans
from nodes.clusterers.kmedoids import KMedoids
from nodes.evaluators.choose_k import ChooseK
from nodes.evaluators.compare import CompareClusterings
from nodes.evaluators.cross_validate import CrossValidate
from nodes.evaluators.evaluate import EvaluateClustering
from nodes.evaluators.evaluate_predictions import EvaluatePredictions
from nodes.evaluators.learning_curve import LearningCurve
from nodes.evaluators.migration import SegmentMigration
from nodes.evaluators.stability import ClusterStability
from nodes.filters.append import AppendTables
from nodes.filters.apply_filters import ApplyFilters
from nodes.filters.discretize import Discretize
from nodes.filters.edit_columns import EditColumns
from nodes.filters.filter_rows import FilterRows
from nodes.filters.formula import Formula
from nodes.filters.group_by import GroupBy
from nodes.filters.join import JoinTables
from nodes.filters.nominal_to_binary import NominalToBinary
from nodes.filters.normalize import Normalize
from nodes.filters.numeric_to_nominal import NumericToNominal
from nodes.filters.pca import Pca
from nodes.filters.pick_class_value import PickClassValue
from nodes.filters.pivot import Pivot
from nodes.filters.remove_columns import RemoveColumns
from nodes.filters.remove_duplicates import RemoveDuplicates
from nodes.filters.remove_outliers import RemoveOutliers
from nodes.filters.remove_useless import RemoveUseless
from nodes.filters.replace_missing import ReplaceMissing
from nodes.filters.resample import ResampleRows
from nodes.filters.rfm import Rfm
from nodes.filters.sample import SampleRows
from nodes.filters.select_attributes import SelectAttributes
from nodes.filters.shuffle import ShuffleRows
from nodes.filters.sort import SortRows
from nodes.filters.split import TrainTestSplit
from nodes.filters.standardize import Standardize
from nodes.flows.for_each import ForEach
from nodes.learners.adaboost import AdaBoost
from nodes.learners.decision_tree import DecisionTree
from nodes.learners.gradient_boosting import GradientBoosting
from nodes.learners.knn import NearestNeighbors
from nodes.learners.linear_regression import LinearRegression
from nodes.learners.logistic_regression import LogisticRegression
from nodes.learners.naive_bayes import NaiveBayes
from nodes.learners.neural_network import NeuralNetwork
from nodes.learners.one_r import OneR
from nodes.learners.random_forest import RandomForest
from nodes.learners.svm import SupportVectorMachine
from nodes.learners.zero_r import ZeroR
from nodes.loaders.arff_loader import ArffLoader
from nodes.loaders.csv_loader import CsvLoader
from nodes.loaders.data_grid import DataGrid
from nodes.loaders.excel_loader import ExcelLoader
from nodes.loaders.generate_data import GenerateData
from nodes.loaders.model_loader import ModelLoader
from nodes.loaders.parquet_loader import ParquetLoader
from nodes.loaders.sql_loader import SqlLoader
from nodes.savers.save_chart import SaveChart
from nodes.savers.save_data import SaveData
from nodes.savers.save_model import SaveModel
from nodes.savers.save_report import SaveReport
from nodes.savers.save_sql import SaveSql
from nodes.savers.save_text import SaveText
from nodes.visualizers.decision_boundary import DecisionBoundary
from nodes.visualizers.dendrogram import DendrogramViewer
from nodes.visualizers.distributions import DistributionsViewer
from nodes.visualizers.kmeans_steps import KMeansSteps
from nodes.visualizers.performance_curves import PerformanceCurves
from nodes.visualizers.scatter_matrix import ScatterMatrixViewer
from nodes.visualizers.scatter_plot import ScatterPlot
from nodes.visualizers.segment_profile import SegmentProfile
from nodes.visualizers.silhouette_plot import SilhouettePlot
from nodes.visualizers.table_viewer import TableViewer
from nodes.visualizers.text_viewer import TextViewer
from nodes.visualizers.tree_viewer import TreeViewer

NODES = (
    ArffLoader,
    CsvLoader,
    ExcelLoader,
    ParquetLoader,
    SqlLoader,
    DataGrid,
    GenerateData,
    ModelLoader,
    RemoveColumns,
    RemoveUseless,
    SelectAttributes,
    EditColumns,
    ReplaceMissing,
    Normalize,
    Standardize,
    Discretize,
    NumericToNominal,
    NominalToBinary,
    Pca,
    Formula,
    PickClassValue,
    ApplyFilters,
    FilterRows,
    SampleRows,
    ResampleRows,
    ShuffleRows,
    TrainTestSplit,
    RemoveDuplicates,
    RemoveOutliers,
    SortRows,
    AppendTables,
    JoinTables,
    GroupBy,
    Pivot,
    Rfm,
    KMeans,
    KMedoids,
    FuzzyCMeans,
    IncrementalKMeans,
    ConstrainedKMeans,
    FarthestFirst,
    ExpectationMaximization,
    HierarchicalClustering,
    Dbscan,
    Hdbscan,
    GridClustering,
    Canopy,
    Cobweb,
    DensityWrapper,
    ApplyModel,
    LogisticRegression,
    LinearRegression,
    DecisionTree,
    RandomForest,
    GradientBoosting,
    AdaBoost,
    NaiveBayes,
    NearestNeighbors,
    SupportVectorMachine,
    NeuralNetwork,
    OneR,
    ZeroR,
    AssociationRules,
    ChooseK,
    EvaluateClustering,
    ClusterStability,
    CompareClusterings,
    SegmentMigration,
    CrossValidate,
    EvaluatePredictions,
    LearningCurve,
    SegmentProfile,
    TableViewer,
    TextViewer,
    ScatterPlot,
    ScatterMatrixViewer,
    SilhouettePlot,
    DendrogramViewer,
    TreeViewer,
    DecisionBoundary,
    KMeansSteps,
    DistributionsViewer,
    PerformanceCurves,
    Subflow,
    ForEach,
    SubflowInput,
    SubflowOutput,
    SaveData,
    SaveSql,
    SaveModel,
    SaveChart,
    SaveText,
    SaveReport,
)
