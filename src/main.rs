fn main() -> std::process::ExitCode {
    goodput::run_command_line()
}
