# EXAMPLES

Record this machine while a benchmark runs:

```
kprof record -o perf.data -- ./bench 100
```

Make a profile of eight hours, with no recording on disk:

```
kprof record --vmlinux vmlinux --profile kernel.fdata --duration 28800
```

Record the built-in workload in QEMU:

```
kprof record --vm bzImage -o perf.data
```

Record your own, with a module loaded first:

```
kprof record --vm bzImage --module xfs.ko -- ./bench 100
```

# SEE ALSO

*kprof*(1), *kprof-convert*(1), *kprof-boot*(1), and _record.md_ and _vm.md_ in the manual
