//! Files as editors save them, and under the names that people give them.

use std::fs;
use std::os::unix::fs::symlink;

use crate::folder::{Folder, assert_in_order, run};
use crate::sample::SLOPE_PRINTER;

const BYTE_ORDER_MARK: &str = "\u{feff}";

fn on_windows(text: &str) -> String {
    format!("{BYTE_ORDER_MARK}{}", text.replace('\n', "\r\n"))
}

#[test]
fn line_ends_encodings_links_and_odd_paths_change_nothing() {
    let home = "it's \"$HOME\" #1: é%";
    let folder = Folder::with(&[]);
    let at = |name: &str| format!("{home}/{name}");
    let term = |name: &str| {
        format!("#include \"größe.h\"\n// é\ndouble {name}(double x) {{ return \\\n K * x * x; }}\n")
    };
    let model = "double a(double), b(double), größe(double), d(double);\n\
                 double model(double ξ) { return a(ξ) + b(ξ) + größe(ξ) + d(ξ); }\n";
    folder.write(&at("src/模型 $1 #'.C"), &on_windows(&format!("{model}{SLOPE_PRINTER}")));
    folder.write(&at("src/old mac.cc"), &term("a").replace('\n', "\r"));
    let latin_1: Vec<u8> = term("b").split('é').map(str::as_bytes).collect::<Vec<_>>().join(&0xe9);
    fs::write(folder.path(&at("src/latin-1.cxx")), latin_1).unwrap();
    folder.write(&at("src/no end.c++"), term("größe").trim_end());
    folder.write("elsewhere/d.txt", &term("d"));
    symlink("../../elsewhere/d.txt", folder.path(&at("src/link.cpp"))).unwrap();
    folder.write("elsewhere/größe.h", &on_windows("#define K \\\n  FIRST\n"));
    symlink("../elsewhere", folder.path(&at("my\\ include"))).unwrap();
    let include =
        folder.path(&at("my\\ include")).display().to_string().replace('\\', "\\\\").replace('"', "\\\"");
    folder.write(&at("flags"), &on_windows(&format!("-I \"{include}\"\n'-DFIRST=(\\1)'\n")));

    let build = || {
        let mut command =
            folder.gradsmith("build src -o program --json --gradient model --out 'out #$' -- @flags");
        run(command.current_dir(folder.path(home)), 0).json()
    };
    build();
    assert_eq!(folder.output_of(&at("program")), "8");
    // Git may do this to units that have been committed.
    let unit = at("out #$/src/模型 $1 #'.grad.C");
    let written = folder.read(&unit);
    folder.write(&unit, &on_windows(&written));
    assert_eq!([&build()["compiled"], &build()["parsed"]], [0, 0]);
    assert_eq!(folder.read(&unit), written);
    folder.edit("elsewhere/größe.h", "FIRST", "3");
    build();
    assert_eq!(folder.output_of(&at("program")), "24");
}

#[test]
fn utf_16_is_named_though_no_request_can_be_seen_in_it() {
    let folder = Folder::with(&[("d.cpp", "#include \"wide.h\"\n")]);
    let write = |name: &str, mark: &str, bytes_of: fn(u16) -> [u8; 2]| {
        let text = format!("{mark}auto slope = clad::gradient(f);\n");
        fs::write(folder.path(name), Vec::from_iter(text.encode_utf16().flat_map(bytes_of))).unwrap();
    };
    write("a.cpp", BYTE_ORDER_MARK, u16::to_le_bytes);
    write("b.cpp", BYTE_ORDER_MARK, u16::to_be_bytes);
    write("c.cpp", "", u16::to_le_bytes);
    write("wide.h", BYTE_ORDER_MARK, u16::to_le_bytes);
    let named = [
        "a.cpp: ",
        "UTF-16",
        "help: save it as UTF-8",
        "b.cpp: ",
        "UTF-16",
        "c.cpp: ",
        "UTF-16",
        "d.cpp:1:",
        "UTF-16",
    ];
    assert_in_order(&folder.run("generate", 1).stderr, &named);
}
