/* Without a version, so that each symbol stands in for every version of libc's. */
{
  global: *;
};
