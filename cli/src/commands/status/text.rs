//! Formats the status report as text tables.

use super::report::Report;

/// Formats `report`. `now` is the current time in seconds since the Unix epoch.
pub fn render_report(report: &Report, now: u64) -> String {
    let filters = report.filters.iter().map(|(name, filter)| {
        let digest = filter.digest.as_deref().unwrap_or("none");
        [name.clone(), digest.into(), filter.accepted.to_string(), filter.rejected.to_string()]
    });
    let rejections = report.filters.iter().filter_map(|(name, filter)| {
        let last = filter.last_rejection.as_ref()?;
        Some(format!(
            "{name} rejected a config {} ago: {}",
            format_age(now, last.time),
            last.reason
        ))
    });
    let backends = report.backends.iter().map(|(name, backend)| {
        [
            name.clone(),
            format!("{}/{}", backend.healthy, backend.hosts),
            backend.succeeded.to_string(),
            backend.failed.to_string(),
            backend.connect_failures.to_string(),
        ]
    });
    let tools = report.tools.iter().flat_map(|(profile, tools)| {
        tools.iter().map(move |(name, tool)| {
            let p50 = format_latency(tool.p50_ms);
            let p99 = format_latency(tool.p99_ms);
            let outcomes =
                tool.outcomes.iter().map(|(outcome, count)| format!("{outcome}={count}"));
            let calls = tool.outcomes.values().sum::<u64>().to_string();
            [profile.clone(), name.clone(), calls, p50, p99, outcomes.collect::<Vec<_>>().join(" ")]
        })
    });
    let mut sections = vec![format_table(["FILTER", "DIGEST", "ACCEPTED", "REJECTED"], filters)];
    sections.extend(rejections);
    sections.push(format_table(
        ["CLUSTER", "HEALTHY", "SUCCEEDED", "FAILED", "CONNECT FAILURES"],
        backends,
    ));
    sections
        .push(format_table(["PROFILE", "TOOL", "CALLS", "P50 MS", "P99 MS", "OUTCOMES"], tools));
    sections.join("\n\n")
}

fn format_latency(milliseconds: Option<f64>) -> String {
    match milliseconds {
        Some(milliseconds) => format!("{milliseconds:.0}"),
        None => "-".into(),
    }
}

fn format_age(now: u64, timestamp: u64) -> String {
    match now.saturating_sub(timestamp) {
        seconds @ ..120 => format!("{seconds} s"),
        seconds @ ..7200 => format!("{} min", seconds / 60),
        seconds => format!("{} h", seconds / 3600),
    }
}

fn format_table<const N: usize>(
    headings: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
) -> String {
    let rows: Vec<_> = [headings.map(String::from)].into_iter().chain(rows).collect();
    let mut widths = [0; N];
    for row in &rows {
        for (width, cell) in widths.iter_mut().zip(row) {
            *width = cell.len().max(*width);
        }
    }
    let lines = rows.iter().map(|row| {
        let cells = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  "));
        String::from_iter(cells).trim_end().to_owned()
    });
    lines.collect::<Vec<_>>().join("\n")
}
