# EXAMPLES

The slide of the boot that was recorded:

```
kprof slide vmlinux -p perf.data
```

The slide of the running kernel:

```
sudo kprof slide vmlinux
```

# SEE ALSO

*kprof*(1), *kprof-convert*(1), and _record.md_ in the manual
