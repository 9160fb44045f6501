"""The entries that a supervised model adds to the model file. Importing this loads every kind of step."""

from flowtool.model.serialization.model_file import ColumnSchema, ModelFileSchema
from flowtool.utils.document_format import Document


class SupervisedFileSchema(ModelFileSchema):
    target: ColumnSchema
    predictor: Document
