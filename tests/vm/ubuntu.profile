# Stands in for Ubuntu's apparmor_restrict_unprivileged_userns, which Debian's kernel lacks. A process
# under it may do anything but make a user namespace, until it executes a program that has a profile.
abi <abi/4.0>,

profile restricted flags=(attach_disconnected, mediate_deleted) {
  deny userns,
  /** pix,
  /{,**} rwlkm,
  capability,
  dbus,
  io_uring,
  mqueue,
  network,
  ptrace,
  signal,
  unix,
}

# As the profiles that Ubuntu has for busybox, browsers and others.
profile exempt /usr/local/bin/exempt-unshare flags=(attach_disconnected) {
  userns,
  capability,
  /{,**} rwlkmix,
}
