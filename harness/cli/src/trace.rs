//! `-v`.

use seaworthy::command::plain;
use tracing_subscriber::field::MakeExt;
use tracing_subscriber::fmt::format::debug_fn;
use tracing_subscriber::prelude::*;

/// Only our own events: those of the libraries can hold whole objects, Secrets among them.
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
            // A command is traced before it runs, when the values that it will store are unknown.
            "command" if text.to_lowercase().contains("secret") => {
                write!(writer, "command=(not shown, since it mentions a Secret)")
            }
            name => write!(writer, "{name}={}", plain(&text)),
        }
    });
    let lines = tracing_subscriber::fmt::layer()
        .fmt_fields(fields.delimited(" "))
        .with_writer(std::io::stderr)
        // It would report a closed pipe with `eprintln!`.
        .log_internal_errors(false);
    tracing_subscriber::registry()
        .with(lines)
        .with(tracing_subscriber::filter::Targets::new().with_target("seaworthy", level))
        .init();
}
