fn main() -> std::process::ExitCode {
    vecsweep::cli::main()
}
