# EXAMPLES

Record the built-in workload in QEMU:

```
kprof record --vm bzImage -o perf.data
```

Record your own, with a module loaded first:

```
kprof record --vm bzImage --module xfs.ko -- ./bench 100
```

# SEE ALSO

*kprof*(1), *kprof-convert*(1), *kprof-boot*(1), and _vm.md_ in the manual
