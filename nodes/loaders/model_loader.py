from flowtool import model
from flowtool.engine import Context, File, FilePath, Info, Node, param
from flowtool.language import tr
from flowtool.utils.formatting import format_name_list
lazy from flowtool.model import Model
lazy from flowtool.model.pipeline import get_required_aggregations


class ModelLoader(Node):
    """Read a saved model, to apply it to new rows."""

    info = Info("model-loader", "Model Loader", "Loaders", "file-cog-outline", ("open model", "load model"))

    path: FilePath = param("", "File", names=File("Model files", (".json",)))

    def run(self, ctx: Context) -> Model:
        loaded_model = model.load_model(self.path)
        required_names = [column.name for column in model.get_required_inputs(loaded_model)]
        ctx.note(tr("New rows need the columns {columns}.", columns=format_name_list(required_names, 20)))
        if aggregations := get_required_aggregations(loaded_model):
            names = dict.fromkeys(column.name for aggregation in aggregations for column in aggregation.inputs)
            ctx.note(tr("It also takes transactions with {columns}.", columns=format_name_list(list(names), 20)))
        return loaded_model
