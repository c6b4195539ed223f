# EXAMPLES

Translate an oops, so that it can be compared with those of unoptimised machines:

```
kprof decode vmlinux <oops.txt
```

Translate the frames in optimised modules too:

```
dmesg | kprof decode vmlinux.debug --modules /lib/modules/$(uname -r)
```

# SEE ALSO

*kprof*(1), *kprof-check*(1), *kprof-optimize*(1), and _production.md_ in the manual
