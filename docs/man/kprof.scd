# SYNOPSIS

*kprof* _COMMAND_ [_OPTION_...]

*kprof* [_COMMAND_] *--help*

*kprof* *--version*

# DESCRIPTION

kprof turns a branch recording of a KASLR kernel into a profile, and reorders the blocks of the hot
functions. llvm-bolt proposes the order; kprof moves the code and updates every relocation and table.
It writes a kernel only if *kprof-verify*(1) accepts it. _verify.md_ in the manual says what that
proves and what it assumes.

Results go to standard output, and progress and diagnostics to standard error. Every command that
reports has *--json*. An output file appears whole or not at all, keeps the mode of the file that
it replaces, and may not be an input. An output named *-* is standard output.

# COMMANDS

@COMMANDS@
# EXIT STATUS

0 for good, 1 if the command ran and the answer is no, and 2 if it could not run.

# ENVIRONMENT

*TMPDIR*
	Holds the temporary files of the programs that kprof runs.

*DEBUGINFOD\_URLS*
	The servers that *report*, *annotate* and *callgraph* ask for missing files. Without it they
	ask none.

*NO\_COLOR*
	Unless empty, switches off the colour of *annotate*.

*PERF\_BUILDID\_DIR*
	perf's copies of the files that it sampled, if they are not in _~/.debug_.

# EXAMPLES

Record a kernel in QEMU, make a profile, and optimise the linked kernel with it:

```
kprof record --vm bzImage -o perf.data
kprof convert vmlinux -p perf.data -o kernel.fdata
kprof check vmlinux --profile kernel.fdata
kprof optimize vmlinux --profile kernel.fdata -o vmlinux.optimized
```

# SEE ALSO

*perf-record*(1), *llvm-bolt*(1), and the manual, which starts at _README.md_
