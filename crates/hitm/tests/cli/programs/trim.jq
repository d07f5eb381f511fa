# Makes a report small, and takes out the recorded machine's name and folders.
.lines = []
| .recording.hostname = null
| (.findings[].accesses[] |= (.build_id = null | .callers |= .[:1]))
| walk(
    if type == "object" then with_entries(select(.value != null))
    elif type == "string" then sub("^/[^ :]*/"; "/")
    else . end
  )
