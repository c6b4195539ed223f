# EXAMPLES

Verify a rewritten kernel, whoever rewrote it:

```
kprof verify vmlinux vmlinux.optimized
```

# SEE ALSO

*kprof*(1), *kprof-optimize*(1), *kprof-boot*(1), and _verify.md_ in the manual
