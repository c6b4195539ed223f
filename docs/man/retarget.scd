# EXAMPLES

Remap a profile to a kernel that was built again:

```
kprof retarget new/vmlinux --profile old.fdata -o new.fdata
```

# SEE ALSO

*kprof*(1), *kprof-convert*(1), *kprof-check*(1), and _profiles.md_ in the manual
