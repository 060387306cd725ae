//! The results for a group of cases, as Markdown.

use std::fmt::{self, Display, Formatter};

use crate::measure::Sample;

pub struct Table {
    pub group: &'static str,
    pub runs: usize,
    pub columns: Vec<String>,
    pub rows: Vec<(String, Vec<Option<Sample>>)>,
}

fn speed(cells: &[Option<Sample>], column: usize) -> Option<f64> {
    Some(cells[0]?.seconds / cells[column]?.seconds)
}

impl Table {
    /// `None` if any case failed: a mean of the others would flatter a broken engine.
    pub fn mean_speed(&self, column: usize) -> Option<f64> {
        let logarithms: Option<f64> = self.rows.iter().map(|(_, cells)| speed(cells, column).map(f64::ln)).sum();
        Some((logarithms? / self.rows.len() as f64).exp())
    }
}

impl Display for Table {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut row = |label: &str, cell: &dyn Fn(usize) -> Option<String>| {
            let cells = (0..self.columns.len()).map(|column| cell(column).unwrap_or("failed".into()));
            writeln!(f, "| {label} | {} |", cells.collect::<Vec<_>>().join(" | "))
        };
        row(&format!("{}, {} runs", self.group, self.runs), &|column| Some(self.columns[column].clone()))?;
        row("---", &|_| Some("---:".into()))?;
        for (name, cells) in &self.rows {
            row(name, &|column| {
                let Sample { seconds, peak_bytes } = cells[column]?;
                let speed = speed(cells, column).filter(|_| column > 0).map(|speed| format!("**{speed:.2}x** "));
                let (time, megabytes) = (seconds * 1e3, peak_bytes as f64 / f64::from(1 << 20));
                Some(format!("{}{time:.*} ms, {megabytes:.0} MB", speed.unwrap_or_default(), usize::from(time < 100.0)))
            })?;
        }
        row("**Geometric mean**", &|column| Some(format!("**{:.2}x**", self.mean_speed(column)?)))
    }
}

#[test]
fn speeds_are_relative_to_the_first_column_and_a_failure_has_no_mean() {
    let took = |seconds| Some(Sample { seconds, peak_bytes: 3 << 20 });
    let rows =
        vec![("A".into(), vec![took(0.8), took(0.1), None]), ("B".into(), vec![took(0.1), took(0.05), took(0.2)])];
    let table = Table { group: "core", runs: 3, columns: ["x", "y", "z"].map(String::from).into(), rows };
    let expected = "| core, 3 runs | x | y | z |\n| --- | ---: | ---: | ---: |\n\
                    | A | 800 ms, 3 MB | **8.00x** 100 ms, 3 MB | failed |\n\
                    | B | 100 ms, 3 MB | **2.00x** 50.0 ms, 3 MB | **0.50x** 200 ms, 3 MB |\n\
                    | **Geometric mean** | **1.00x** | **4.00x** | failed |\n";
    assert_eq!(table.to_string(), expected);
}
