//! The `cubreak` command.

fn main() -> std::process::ExitCode {
    cubreak::run(std::env::args_os())
}
