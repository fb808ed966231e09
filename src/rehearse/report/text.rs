//! The report for a terminal.

use std::fmt;

use comfy_table::{CellAlignment, presets::NOTHING};

use super::{
    Report,
    figures::{Table, count, counted, time},
};

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(out, "Rehearsal of {}", self.name)?;
        for (label, text) in self.setting() {
            writeln!(out, "{label}: {text}")?;
        }
        for table in self.tables() {
            writeln!(out, "\n{}", draw(table))?;
        }
        let (requests, rate) = (counted(self.requests, "request"), count(self.requests_per_second));
        writeln!(out, "\n{requests} in {}: {rate} a second", time(self.seconds * 1000.0))?;
        if let Some(peak) = self.peak_memory() {
            writeln!(out, "The server's memory peaked at {peak}")?;
        }
        writeln!(out)?;
        for check in &self.checks {
            writeln!(out, "{}  {}", if check.passed { "ok  " } else { "FAIL" }, check.claim)?;
            if !check.passed {
                writeln!(out, "        {}, such as:", counted(check.offences, "case"))?;
            }
            for example in &check.examples {
                writeln!(out, "        {example}")?;
            }
        }
        let (buyers, orders) = (counted(self.crowd.buyers, "buyer"), counted(self.orders, "order"));
        write!(out, "\n{}: {buyers}, {orders}.", self.verdict())
    }
}

fn draw(table: Table) -> String {
    let mut drawn = comfy_table::Table::new();
    drawn.load_style(NOTHING).set_header(table.header.iter().map(|name| name.to_uppercase())).add_rows(table.rows);
    for (position, column) in drawn.column_iter_mut().enumerate() {
        column.set_padding((0, 2));
        column.set_cell_alignment(if position < table.labels { CellAlignment::Left } else { CellAlignment::Right });
    }
    drawn.trim_fmt()
}
