//! Prints the trace that `-v` asks for.

use seaworthy::command::plain;
use tracing_subscriber::field::MakeExt;
use tracing_subscriber::fmt::format::debug_fn;
use tracing_subscriber::prelude::*;

/// Starts tracing Seaworthy's own events only. Those of libraries can hold whole objects, including
/// Secrets.
pub fn start(verbose: u8) {
    let level = match verbose {
        0 => return,
        1 => tracing::Level::DEBUG,
        _ => tracing::Level::TRACE,
    };
    let fields = debug_fn(|writer, field, value| {
        let text = format!("{value:?}");
        match field.name() {
            "message" => write!(writer, "{}", plain(&text)),
            name @ ("id" | "at") => write!(writer, "{name}={text}"),
            // A command is traced before it runs, so the Secret's values that it will store are not
            // yet known and could not be hidden.
            "command" if text.to_lowercase().contains("secret") => {
                write!(writer, "command=(not shown, since it mentions a Secret)")
            }
            name => write!(writer, "{name}={}", plain(&text)),
        }
    });
    let lines = tracing_subscriber::fmt::layer()
        .fmt_fields(fields.delimited(" "))
        .with_writer(std::io::stderr)
        // The layer would report a closed pipe with `eprintln!`, which panics.
        .log_internal_errors(false);
    tracing_subscriber::registry()
        .with(lines)
        .with(tracing_subscriber::filter::Targets::new().with_target("seaworthy", level))
        .init();
}
