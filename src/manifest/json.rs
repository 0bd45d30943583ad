//! One JSON document to a value.

use serde_json::Value;

use super::{Cause, Position, ReadError, scalar};

pub(super) fn parse(text: &str) -> Result<Value, ReadError> {
    let mut value = serde_json::from_str(text).map_err(|error| {
        let message = error.to_string();
        let cause = match message.rsplit_once(" at line ").map_or(message.as_str(), |(cause, _)| cause) {
            "recursion limit exceeded" => Cause::TooDeep,
            cause => Cause::Syntax(cause.to_owned()),
        };
        cause.at(Position { line: error.line().max(1), column: error.column().max(1) })
    })?;
    make_whole(&mut value);
    Ok(value)
}

/// kubectl sends `1.0` as `1`, whichever syntax it was read from.
fn make_whole(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(make_whole),
        Value::Object(fields) => fields.values_mut().for_each(make_whole),
        Value::Number(number) if number.is_f64() => {
            if let Some(whole) = number.as_f64().and_then(scalar::number) {
                *number = whole;
            }
        }
        _ => {}
    }
}
