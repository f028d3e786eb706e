//! `gradsmith plan`.

use serde_json::{Value, json};

use crate::folder::assert_in_order;
use crate::sample::{MAIN, POWER_UNIT, chain, project};

fn node<'a>(plan: &'a Value, kind: &str, function: &str) -> &'a Value {
    let mut nodes = plan["nodes"].as_array().unwrap().iter();
    let found = nodes.find(|node| node["kind"] == kind && node["function"] == function);
    found.unwrap_or_else(|| panic!("no {kind} of {function} in {plan}"))
}

#[test]
fn it_tells_each_nodes_unit_and_why_it_is_stale_and_writes_nothing() {
    let folder = chain();
    let plan = |format: &str| folder.run(&format!("plan --format {format} -- -Iinclude"), 0);
    let cold = plan("json").json();
    let [gradient, forward, pullback] =
        [("gradient", "model"), ("forward pass", "power"), ("pullback", "power")]
            .map(|(kind, function)| node(&cold, kind, function));
    assert_eq!(cold["requests"], json!([{"source": "main.cpp", "node": gradient["id"], "defines": null}]));
    assert_eq!(gradient["calls"], json!([forward["id"], pullback["id"]]));
    assert_eq!([&gradient["unit"], &pullback["unit"]], ["gradsmith-out/main.grad.cpp", POWER_UNIT]);
    assert_eq!(gradient["stale"], "it has not been generated");
    assert!(!folder.has("gradsmith-out"));

    folder.run("generate -- -Iinclude", 0);
    let parts = ["main.cpp\n└─ model_grad", "   ├─ power_forward", POWER_UNIT, "[up to date]", "stale: 0"];
    assert_in_order(&plan("tree").stdout, &parts);
    let edge = format!("n{} -> n{};", gradient["id"], pullback["id"]);
    assert_in_order(&plan("dot").stdout, &["digraph", POWER_UNIT, "pullback of power", &edge]);

    folder.edit("model.cpp", "x + power", "x * power");
    let edited = plan("json").json();
    assert_eq!(node(&edited, "gradient", "model")["stale"], "`model` (model.cpp) changed");
    assert_eq!(node(&edited, "pullback", "power")["stale"], Value::Null);

    folder.write("main.cpp", "");
    assert_eq!(plan("json").json()["needless_units"], json!(["gradsmith-out/main.grad.cpp", POWER_UNIT]));
    assert!(folder.has(POWER_UNIT));
}

#[test]
fn recursion_across_sources_is_one_component_that_two_requesters_share() {
    let folder = project(&[
        ("a.cpp", MAIN),
        ("b.cpp", MAIN),
        ("model.cpp", "double ping(double, int);\ndouble model(double x) { return ping(x, 3); }"),
        (
            "ping.cpp",
            "double pong(double, int);\ndouble ping(double x, int n) { while (n--) x *= pong(x, n); return x; }",
        ),
        (
            "pong.cpp",
            "double ping(double, int);\ndouble pong(double x, int n) { while (n--) x += ping(x, n); return x; }",
        ),
    ]);
    assert_eq!(folder.run("generate --json", 0).json()["derived"], 1);
    let plan = folder.run("plan --format json", 0).json();
    assert_eq!(plan["requests"].as_array().unwrap().len(), 2);
    let (ping, pong) = (node(&plan, "pullback", "ping"), node(&plan, "pullback", "pong"));
    assert!(ping["component"].is_u64() && ping["component"] == pong["component"], "{plan}");
    assert_in_order(&folder.run("plan", 0).stdout, &["a.cpp", "recursive pullback", "b.cpp", "(as above)"]);
}
