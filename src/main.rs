//! The `hlift` command.

fn main() -> std::process::ExitCode {
    hlift::command()
}
