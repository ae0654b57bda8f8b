//! Arguments are checked before anything runs.

use serde_json::{Value, json};

use crate::{Folder, row};

fn checked(arguments: Value) -> Result<Value, String> {
    let toolbox = Folder::with(&[]).toolbox(
        r#"mcp.shop.command = ["never-started"]
        [tools.order]
        mcp = "shop"
        arguments.zip = { pattern = "^[0-9]{5}$" }
        arguments.count = { type = "integer", minimum = 1, default = 1 }
        arguments.day = { format = "date", optional = true }
        arguments.size = { enum = ["small", "large"], optional = true }"#,
    );
    toolbox.check("order", row(arguments)).map(|(_, arguments)| arguments.into())
}

#[test]
fn what_converts_without_loss_is_converted_and_defaults_are_filled_in() {
    assert_eq!(checked(json!({"zip": 90210, "day": null})), Ok(json!({"zip": "90210", "count": 1})));
    assert_eq!(checked(json!({"count": " 3", "zip": "02134"})), Ok(json!({"zip": "02134", "count": 3})));
    assert_eq!(checked(json!({"count": 2.0, "zip": "02134"})), Ok(json!({"zip": "02134", "count": 2})));
}

#[test]
fn a_refusal_names_the_argument_and_not_its_value() {
    let wrong = [
        (json!({}), "`zip` is missing"),
        (json!({"zip": "private"}), "`zip`"),
        (json!({"zip": "02134", "count": 1.5}), "`count`"),
        (json!({"zip": "02134", "count": 0}), "`count`"),
        (json!({"zip": "02134", "day": "2031-02-31"}), "`day`"),
        (json!({"zip": "02134", "size": "private"}), "`size`"),
        (json!({"zip": "02134", "caller": "private"}), "no argument `caller`"),
        (json!({"zip": "0".repeat(70_000)}), "64 KiB"),
    ];
    for (arguments, named) in wrong {
        let cause = checked(arguments).unwrap_err();
        assert!(cause.contains(named) && !cause.contains("private"), "{cause}");
    }
}
