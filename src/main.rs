//! The `weir` command.

mod cli;

/// Version 2 keeps about a sixth less memory than version 3 for columns, which one thread makes and another frees.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    cli::main()
}
