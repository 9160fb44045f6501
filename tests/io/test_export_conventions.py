"""A clean table, exported with any mix of the usual conventions, gives the same model inputs and segments."""

import csv
import datetime
import random
from dataclasses import dataclass, field

import pytest

import flowtool
from flowtool.engine import Context
from flowtool.io import detect_format, read_path
from tests.io.test_row_structure import write_workbook
from tests.tables import to_rows

FEATURES = ["Area", "Gender", "Age", "Visits", "Spend", "Discount"]
UNITS = {"Age": "years", "Visits": "lần", "Spend": "USD"}
FOOTERS = [
    [["Source: CRM"]],
    [[], ["Accounts by size"], ["Example Ltd"]],
    [[], [None, "Người lập biểu"], [None, "Lan"]],
]


def generate_records(generator):
    """Return customers in order of their area, with a few missing ages."""
    records = []
    for index in range(generator.randrange(40, 70)):
        segment = generator.randrange(3)
        records.append(
            {
                "Customer ID": f"C{index:03}",
                "Area": ["North", "South", "East", "West"][index // 18],
                "Gender": generator.choice(["Male", "Female"]),
                "Age": None if index % 23 == 9 else 22 + 15 * segment + generator.randrange(9),
                "Visits": 2 + 9 * segment + generator.randrange(5),
                "Spend": round(400 + 1500 * segment + 300 * generator.random(), 2),
                "Discount": generator.randrange(5, 30) / 100,
                "Joined": datetime.date(2024, generator.randint(1, 12), generator.randint(1, 28)).isoformat(),
            }
        )
    return records


@dataclass
class Exporter:
    """Writes records with a random mix of conventions, which it lists in `conventions`."""

    generator: random.Random
    file_format: str
    conventions: list[str] = field(default_factory=list)

    def draw(self, convention):
        if is_used := self.generator.random() < 0.35:
            self.conventions.append(convention)
        return is_used

    def choose_formatters(self):
        """Return the function that writes the cells of each column that is not written plainly."""
        choose, separators = self.generator.choice, str.maketrans(",.", ".," if self.file_format == ";" else ",.")
        formatters = {}
        if self.draw("currency"):
            template = choose(["${}", "{} USD", "{} €", "{} ₫"])
            formatters["Spend"] = lambda value: template.format(f"{value:,.2f}".translate(separators))
        if self.draw("percent"):
            formatters["Discount"] = lambda value: f"{value:.0%}"
        if self.draw("placeholder"):
            formatters["Age"] = lambda value: choose(["unknown", "-", "n/a"]) if value is None else value
        if self.draw("label case"):
            formatters["Gender"] = lambda value: choose([value] * 4 + [value.lower(), value.upper(), value + " "])
        if self.draw("date format"):
            template_of_date = choose(["%Y%m%d", "%d %b %Y", "%Y-%m-%dT00:30+07:00"])
            formatters["Joined"] = lambda value: datetime.date.fromisoformat(value).strftime(template_of_date)
        return formatters

    def add_personal_columns(self, records):
        choose, randrange = self.generator.choice, self.generator.randrange
        columns = {
            "Phone": lambda index: f"09{randrange(10**8):08}",
            "Postcode": lambda index: choose([10115, 20095, 80331, 50667]),
            "Full Name": lambda index: f"{choose(['Nguyễn', 'Trần', 'Tong'])} {choose(['An', 'Bình', 'Lan', 'Minh'])}",
            "Email": lambda index: f"user{index}@example.com" if index % 3 else None,
            "STT": lambda index: index + 1,
        }
        columns = {name: generate for name, generate in columns.items() if self.draw(name)}
        return [
            record | {name: generate(index) for name, generate in columns.items()}
            for index, record in enumerate(records)
        ]

    def build_header(self, names):
        rows = [[["Customer report"], []], []][not self.draw("title")]
        if self.draw("group row"):
            groups = {"Customer ID": "Customer ID", "Area": "Profile", "Visits": "Purchases", "Joined": "Other"}
            rows += [[groups.get(name) for name in names], [None, *names[1:]]]
        else:
            rows.append(names)
        return rows + [[UNITS.get(name) for name in names]] * self.draw("units row")

    def build_body(self, records):
        def sum_records(label, group):
            sums = {name: round(sum(record[name] for record in group), 2) for name in ("Visits", "Spend")}
            return {"Customer ID": label} | sums

        body, has_subtotals = [], self.draw("subtotals")
        for area in dict.fromkeys(record["Area"] for record in records):
            group = [record for record in records if record["Area"] == area]
            body += group + [sum_records(f"{area} Total", group)] * has_subtotals
        if self.draw("total"):
            label = self.generator.choice(["Total", "Tổng cộng", None])
            body.insert(0 if self.draw("total on top") else len(body), sum_records(label, records))
        return body

    def write(self, directory, records):
        records, formatters = self.add_personal_columns(records), self.choose_formatters()
        names, body = list(records[0]), self.build_body(records)
        header = self.build_header(names)
        rows = header + [
            [formatters.get(name, lambda value: value)(record[name]) if name in record else None for name in names]
            for record in body
        ]
        rows += self.generator.choice(FOOTERS) if self.draw("footer") else []
        if self.file_format == "xlsx":
            return self.write_workbook(directory / "export.xlsx", rows, len(header), body)
        decimal, fence = "," if self.file_format == ";" else ".", [["```"]] * self.draw("code fence")
        with (directory / "export.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, delimiter=self.file_format).writerows(
                [str(cell).replace(".", decimal) if isinstance(cell, float) else cell for cell in row]
                for row in fence + rows + fence
            )
        return directory / "export.csv"

    def write_workbook(self, path, rows, header_row_count, body):
        merged_ranges = []
        for area in ("North", "South") * self.draw("merged cells"):
            first, *others = [header_row_count + index for index, row in enumerate(body) if row.get("Area") == area]
            merged_ranges.append(f"B{first + 1}:B{others[-1] + 1}")
            for index in others:
                rows[index][1] = None
        cover = {"Cover": [["Author", "Sales"], ["Scope", "All"]]} if self.draw("cover sheet") else {}
        return write_workbook(path, cover | {"Customers": rows}, merged_ranges)


def cluster_file(path):
    """Return the clustered columns by their clean names, their values, and each row's segment."""
    table = read_path(path, detect_format(path), {}).table
    result = flowtool.node("kmeans", k=3).execute(Context(), {"data": table})
    indices = [table.schema.names.index(name) for name in result.model.columns]
    names = [next((clean for clean in FEATURES if clean in name), name) for name in result.model.columns]
    return names, [[row[index] for index in indices] for row in to_rows(table)], result.data.cells("cluster").tolist()


@pytest.mark.parametrize("seed", range(18))
def test_export_conventions_do_not_change_inputs_or_segments(tmp_path, seed):
    generator = random.Random(seed)
    records = generate_records(generator)
    clean_path = write_workbook(tmp_path / "clean.xlsx", {"Data": [records[0], *(row.values() for row in records)]})
    expected = cluster_file(clean_path)
    assert expected[0] == FEATURES
    exporter = Exporter(generator, [",", ";", "xlsx"][seed % 3])
    assert cluster_file(exporter.write(tmp_path, records)) == expected, exporter.conventions
