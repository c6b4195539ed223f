# EXAMPLES

Optimise a linked kernel that still has its relocations:

```
kprof optimize vmlinux --profile kernel.fdata -o vmlinux.optimized
```

# SEE ALSO

*kprof*(1), *kprof-check*(1), *kprof-verify*(1), *kprof-boot*(1), and _optimize.md_ in the manual
