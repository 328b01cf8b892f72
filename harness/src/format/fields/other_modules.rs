//! The schemas of the types that fields take from other modules.

use schemars::json_schema;

use super::schema::described_by;
use crate::cluster::Capability;
use crate::expr::Expression;
use crate::webhooks;
use crate::yaml::Period;

// YAML reads the tests `true` and `false` as booleans.
described_by!(Expression, json_schema!({"type": ["string", "boolean"]}));

described_by!(Period, {
    let units = "nanos|nsec|ns|usec|us|µs|millis|msec|ms|seconds?|secs?|s|minutes?|mins?|m|\
                 hours?|hrs?|h|days?|d|weeks?|wks?|w|months?|M|years?|yrs?|y";
    json_schema!({
        "description": "A length of time, such as `500ms`, `20s` or `1m30s`.",
        "anyOf": [
            {"type": "string", "pattern": format!(r"^\s*([0-9][0-9. ]*({units})\s*)+$")},
            {"enum": [0, "0"]},
        ],
    })
});

described_by!(Capability, {
    use Capability::{FuseDevice, Kubelet, Proxy, SimulatedNodes};
    json_schema!({"enum": [Kubelet, FuseDevice, SimulatedNodes, Proxy]})
});

described_by!(webhooks::Settings, {
    let text = json_schema!({"type": "string", "minLength": 1});
    json_schema!({
        "type": "object",
        "additionalProperties": false,
        "properties": {
            "probes": {
                "description": "For the name of a webhook, an object that reaches it.",
                "type": "object",
                "additionalProperties": {
                    "type": "object",
                    "required": ["apiVersion", "kind"],
                    "properties": {"apiVersion": text, "kind": text, "metadata": {"type": "object"}},
                },
            },
            "excused": {
                "description": "For the name of a webhook, the reason not to prove it.",
                "type": "object",
                "additionalProperties": {"type": "string"},
            },
        },
    })
});
