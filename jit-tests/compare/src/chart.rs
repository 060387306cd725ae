//! Draws each group's geometric means as bars.

use std::fmt::Write;

use crate::Result;
use crate::report::Table;

const WIDTH: u32 = 640;
const ROW: u32 = 24;
const BARS_START: f64 = 180.0;
const LONGEST_BAR: f64 = 390.0;

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;")
}

pub fn draw(tables: &[Table]) -> Result<String> {
    let means = |table: &Table| (0..table.columns.len()).map(|column| table.mean_speed(column)).collect::<Vec<_>>();
    let scale = LONGEST_BAR / tables.iter().flat_map(means).flatten().fold(1.0, f64::max);
    let (mut shapes, mut y) = (String::new(), 0);
    for table in tables {
        y += ROW + 8;
        let (group, count, baseline) = (table.group, table.rows.len(), escape(&table.columns[0]));
        let title = format!("Speed relative to {baseline}: {group}, geometric mean of {count} programs");
        writeln!(shapes, r#"<text x="12" y="{y}" font-weight="bold">{title}</text>"#)?;
        for (name, mean) in table.columns.iter().zip(means(table)) {
            y += ROW;
            let colour = if name.starts_with("hlift") { "#e8710a" } else { "#9aa5b1" };
            let (length, figure) = mean.map_or((0.0, "failed".into()), |mean| (mean * scale, format!("{mean:.2}x")));
            writeln!(shapes, r#"<text x="{}" y="{y}" text-anchor="end">{}</text>"#, BARS_START - 8.0, escape(name))?;
            writeln!(
                shapes,
                r#"<rect x="{BARS_START}" y="{}" width="{length:.1}" height="18" fill="{colour}"/>"#,
                y - 14
            )?;
            writeln!(shapes, r#"<text x="{:.1}" y="{y}">{figure}</text>"#, BARS_START + length + 6.0)?;
        }
    }
    let height = y + ROW;
    Ok(format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{WIDTH}\" height=\"{height}\" font-family=\"sans-serif\" \
         font-size=\"13\">\n<rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n{shapes}</svg>\n"
    ))
}
