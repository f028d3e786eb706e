//! The completion script, run by the real bash.

use std::process::Command;

#[test]
fn bash_completes_commands_and_options() {
    let script = r#"source <("$0" completions bash)
        complete_line() {
          COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
          _gradsmith gradsmith "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}"
        }
        complete_line gradsmith gen; complete_line gradsmith build --grad; complete_line gradsmith plan --format d"#;
    let output = Command::new("bash").args(["-c", script, env!("CARGO_BIN_EXE_gradsmith")]).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stdout), "generate\n--gradient\ndot\n");
}
