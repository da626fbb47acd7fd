//! `cargo cubreak …`, which starts the `cubreak` that was installed beside it.

use std::{
    env,
    os::unix::process::CommandExt,
    process::{Command, ExitCode},
};

fn main() -> ExitCode {
    let cubreak = env::current_exe().map_or("cubreak".into(), |own| own.with_file_name("cubreak"));
    // cargo passes the subcommand's name first.
    let mut arguments = env::args_os().skip(1).peekable();
    arguments.next_if(|word| word == "cubreak");
    eprintln!("error: cannot run {}: {}", cubreak.display(), Command::new(&cubreak).args(arguments).exec());
    ExitCode::from(2)
}
