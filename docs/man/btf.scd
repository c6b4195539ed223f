# EXAMPLES

Give the BTF of one link the variable offsets of another:

```
objcopy -O binary -j .BTF first.vmlinux first.btf
kprof btf second.vmlinux first.btf -o second.btf
```

# SEE ALSO

*kprof*(1), *kprof-optimize*(1), and _kernel-build.md_ in the manual
