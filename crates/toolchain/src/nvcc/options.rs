//! nvcc's own options, and GCC's flags as nvcc takes them.

/// What only nvcc knows, and takes a value after `=` or as the next word.
#[rustfmt::skip]
const WITH_A_VALUE: &[&str] = &[
    "--gpu-architecture", "-code", "--gpu-code", "-gencode", "--generate-code", "-rdc",
    "--relocatable-device-code", "-ccbin", "--compiler-bindir", "-cudart", "--cudart", "-cudadevrt",
    "--cudadevrt", "-Xcompiler", "--compiler-options", "-Xptxas", "--ptxas-options", "-Xnvlink",
    "--nvlink-options", "-Xcudafe", "-Xfatbin", "-maxrregcount", "--maxrregcount", "-ftz", "--ftz", "-prec-div",
    "--prec-div", "-prec-sqrt", "--prec-sqrt", "-fmad", "--fmad", "-default-stream", "--default-stream", "-dopt",
    "--dopt", "--threads", "-split-compile", "--split-compile", "-diag-error", "--diag-error", "-diag-suppress",
    "--diag-suppress", "-diag-warn", "--diag-warn", "--Werror", "-optf", "--options-file", "-compress-mode",
    "--compress-mode", "-keep-dir", "--keep-dir", "-target-dir", "--target-directory", "-Ofc", "--Ofast-compile",
    "-static-global-template-stub", "--static-global-template-stub",
];

/// Each may also be written with two dashes.
#[rustfmt::skip]
const SWITCHES: &[&str] = &[
    "-G", "-device-debug", "-lineinfo", "-generate-line-info", "-use_fast_math", "-expt-relaxed-constexpr",
    "-extended-lambda", "-expt-extended-lambda", "-allow-unsupported-compiler", "-dlto", "-dlink-time-opt",
    "-extra-device-vectorization", "-forward-unknown-to-host-compiler", "-forward-unknown-to-host-linker",
    "-forward-unknown-opts", "-Wno-deprecated-gpu-targets", "-Wdefault-stream-launch", "-Wmissing-launch-bounds",
    "-Wext-lambda-captures-this", "-res-usage", "-resource-usage", "-src-in-ptx", "-source-in-ptx", "-restrict",
    "-keep", "-keep-device-functions", "-no-compress", "-ewp", "-extensible-whole-program",
    "-display-error-number",
];

/// They choose the step, its language or its output, which is for us to do.
#[rustfmt::skip]
const STEP_SWITCHES: &[&str] = &[
    "-c", "--compile", "-MD", "-MMD", "-MP", "--generate-dependencies-with-compile",
    "--generate-nonsystem-dependencies-with-compile", "--generate-dependency-targets",
];
const STEP_OPTIONS: &[&str] =
    &["-o", "--output-file", "-x", "--x", "-MT", "--dependency-target-name", "-MF", "--dependency-output"];

pub(crate) fn takes_next_word(option: &str) -> bool {
    WITH_A_VALUE.contains(&option)
}

/// `words` are an option, with its value if that is a word of its own.
pub(crate) fn is_only_for_nvcc(words: &[String]) -> bool {
    let (name, joined) = words[0].split_once('=').unwrap_or((&words[0], ""));
    let value = words.get(1).map_or(joined, String::as_str);
    // Apple's compilers have an `-arch` too.
    let is_gpu = ["sm_", "compute_", "lto_", "native", "all"].iter().any(|start| value.starts_with(start));
    let plain = name.strip_prefix('-').filter(|rest| rest.starts_with('-')).unwrap_or(name);
    takes_next_word(name) || SWITCHES.contains(&plain) || (name == "-arch" && is_gpu)
}

/// The values of an option in a command of nvcc's.
pub(super) fn values<'a>(words: &'a [String], names: &'a [&str]) -> impl Iterator<Item = &'a str> {
    words.iter().enumerate().filter_map(|(at, word)| match word.split_once('=') {
        Some((name, value)) => names.contains(&name).then_some(value),
        None => words.get(at + 1).filter(|_| names.contains(&word.as_str())).map(String::as_str),
    })
}

/// The options of a command that compiles one file, without those that say so.
pub(super) fn without_step(words: &[String]) -> Vec<String> {
    let (mut words, mut kept) = (words.iter(), Vec::new());
    while let Some(word) = words.next() {
        match word.as_str() {
            "-dc" | "--device-c" => kept.push("-rdc=true".to_owned()),
            "-dw" | "--device-w" => kept.push("-rdc=false".to_owned()),
            word if STEP_SWITCHES.contains(&word) => {}
            word if STEP_OPTIONS.contains(&word) => _ = words.next(),
            word if word.split_once('=').is_some_and(|(name, _)| STEP_OPTIONS.contains(&name)) => {}
            word if takes_next_word(word) => {
                kept.extend([word.to_owned()].into_iter().chain(words.next().cloned()))
            }
            word => kept.push(word.to_owned()),
        }
    }
    kept
}

/// One of GCC's flags, or of nvcc's own, as nvcc takes it.
pub(super) fn translate(words: &[String]) -> Vec<String> {
    let first = words[0].as_str();
    if is_only_for_nvcc(words) || !first.starts_with('-') {
        return words.to_vec();
    }
    if let Some(standard) = first.strip_prefix("-std=").or_else(|| first.strip_prefix("--std=")) {
        let year = match standard.rsplit('+').next().unwrap_or_default() {
            "1y" => "14",
            "1z" => "17",
            "2a" => "20",
            year => year,
        };
        return vec![format!("-std=c++{year}")];
    }
    // The host compiler sees nvcc's intermediate code, which is not pedantic and does not survive LTO.
    if first == "-Wpedantic" || first.starts_with("-pedantic") || first.starts_with("-flto") {
        return Vec::new();
    }
    let is_shared = |option: &&&str| first.starts_with(**option);
    match ["-D", "-U", "-I", "-L", "-l", "-isystem", "-include"].iter().find(is_shared) {
        Some(option) => {
            let value = words.get(1).map_or(&first[option.len()..], String::as_str);
            // nvcc puts it between double quotes in a shell command.
            vec![(*option).to_owned(), as_one_item(&escaped(value, &['\\', '$', '`']))]
        }
        // ccache moves a `-Werror` that is a word of its own, and nvcc then takes it for its own option.
        None if first == "-Werror" => vec!["-Xcompiler=-Werror".to_owned()],
        None => {
            // nvcc pastes it into a shell command. No word of a command holds a NUL, so quoting cannot fail.
            let pasted = shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default();
            vec!["-Xcompiler".to_owned(), as_one_item(&pasted)]
        }
    }
}

/// nvcc reads a value as a list.
fn as_one_item(value: &str) -> String {
    escaped(value, &['\\', ',', '"'])
}

fn escaped(text: &str, special: &[char]) -> String {
    text.chars().flat_map(|one| special.contains(&one).then_some('\\').into_iter().chain([one])).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(line: &str) -> Vec<String> {
        shlex::split(line).unwrap()
    }

    #[test]
    fn only_a_gpus_architecture_is_nvccs() {
        for flag in ["-arch sm_70", "-arch=native", "--use_fast_math", "-lineinfo", "-rdc=true"] {
            assert!(is_only_for_nvcc(&words(flag)), "{flag}");
        }
        for flag in ["-arch arm64", "-march=native", "-Werror", "-lm", "-g"] {
            assert!(!is_only_for_nvcc(&words(flag)), "{flag}");
        }
    }

    #[test]
    fn a_command_loses_its_step_and_keeps_the_host_compilers_flags() {
        let command = words("-O2 -MD -MT a.o -MF=a.d -x cu -dc -Xcompiler -MP -o a.o");
        assert_eq!(without_step(&command), words("-O2 -rdc=true -Xcompiler -MP"));
    }
}
