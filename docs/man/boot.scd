# EXAMPLES

Test a kernel with the mitigations of an AMD processor:

```
kprof boot bzImage --cpu EPYC
```

Compare two kernels on one workload:

```
kprof boot baseline.bzImage optimized.bzImage
```

# SEE ALSO

*kprof*(1), *kprof-record*(1), *kprof-verify*(1), and _vm.md_ in the manual
