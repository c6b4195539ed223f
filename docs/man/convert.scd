# EXAMPLES

Make a profile for a kernel:

```
kprof convert vmlinux -p perf.data -o kernel.fdata
```

Do so when the kernel's address was hidden from perf:

```
kprof convert vmlinux -p perf.data --kallsyms kallsyms -o kernel.fdata
```

Make an AutoFDO profile for Clang:

```
kprof convert vmlinux -p perf.data --format autofdo -o kernel.txt
```

# SEE ALSO

*kprof*(1), *kprof-record*(1), *kprof-merge*(1), and _convert.md_ in the manual
