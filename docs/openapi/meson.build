join_openapi = find_program('join.py')

# The root comes first. The topics' order is that of the document.
openapi_sources = files(
  'root.yaml',
  'sandboxes.yaml',
  'commands.yaml',
  'services.yaml',
  'interpreter.yaml',
  'programs.yaml',
  'workers.yaml',
  'files.yaml',
  'snapshots.yaml',
  'network.yaml',
  'ports.yaml',
  'secrets.yaml',
  'templates.yaml',
  'builds.yaml',
  'datasets.yaml',
  'workspaces.yaml',
  'workspace-files.yaml',
  'records.yaml',
  'tenants.yaml',
  'host.yaml',
  'dashboard.yaml',
)
