# EXAMPLES

See whether a profile matches, and how much of it can be used:

```
kprof check vmlinux --profile kernel.fdata
```

List the sites of the static keys:

```
kprof check vmlinux --dump static-keys
```

# SEE ALSO

*kprof*(1), *kprof-optimize*(1), and _check.md_ in the manual
