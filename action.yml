name: fixvote
description: After a failed test step, look for a verified patch, and write it with its evidence to the job summary.

inputs:
  test:
    description: The shell command that fails. By default, the project's own test command is found.
  check:
    description: A wider suite that the patch must not make worse.
  model:
    description: The model, such as openai:NAME or none. By default, the embedded one. Give a service's key under env.
  max-time:
    description: The time limit of the search, in seconds.
  token-budget:
    description: Stop asking once the model has read and written this many tokens.
  args:
    description: More arguments for `fixvote fix`, quoted as for a shell. Nothing in them is expanded.
  working-directory:
    description: The folder to run the test command in.
    default: .
  extras:
    description: The package's extras to install, such as anthropic.
  artifact-name:
    description: The artifact that holds the patch and the result. Each job of a matrix needs its own name.
    default: fixvote-${{ github.job }}-${{ strategy.job-index }}
  suggest:
    description: Set to true to post a verified patch as a review of the pull request.
    default: "false"
  github-token:
    description: Used only to post the review. It needs the permission pull-requests write.
    default: ${{ github.token }}

outputs:
  status:
    description: verified, unverified, no_fix or error.
    value: ${{ steps.fix.outputs.status }}
  reason:
    description: Why the search ended early or empty, if it did.
    value: ${{ steps.fix.outputs.reason }}
  patch:
    description: The path of the patch. Empty unless the patch is verified.
    value: ${{ steps.fix.outputs.patch }}
  result:
    description: The path of the result as JSON.
    value: ${{ steps.fix.outputs.result }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v7
      with:
        python-version: "3.12"
        update-environment: false # the tests must go on seeing the job's own Python
    - id: install
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        EXTRAS: ${{ inputs.extras }}
      run: |
        "$PYTHON" -I -m venv "$RUNNER_TEMP/fixvote"
        "$RUNNER_TEMP/fixvote/bin/python" -I -m pip install --quiet "$GITHUB_ACTION_PATH${EXTRAS:+[$EXTRAS]}"
    - id: paths
      shell: bash
      run: |
        "$RUNNER_TEMP/fixvote/bin/python" -I -m fixvote.integrations.action caches
    - id: restore
      uses: actions/cache/restore@v6
      with:
        path: ${{ steps.paths.outputs.caches }}
        key: fixvote-${{ runner.os }}-${{ runner.arch }}-${{ github.sha }}
        restore-keys: fixvote-${{ runner.os }}-${{ runner.arch }}-
    - id: fix
      shell: bash
      env:
        INPUT_TEST: ${{ inputs.test }}
        INPUT_CHECK: ${{ inputs.check }}
        INPUT_MODEL: ${{ inputs.model }}
        INPUT_MAX_TIME: ${{ inputs.max-time }}
        INPUT_TOKEN_BUDGET: ${{ inputs.token-budget }}
        INPUT_ARGS: ${{ inputs.args }}
        INPUT_WORKING_DIRECTORY: ${{ inputs.working-directory }}
      run: |
        exec "$RUNNER_TEMP/fixvote/bin/python" -I -m fixvote.integrations.action fix
    # A step of its own, so that the token is not in the environment of the tests.
    - id: suggest
      if: inputs.suggest == 'true' && steps.fix.outputs.status == 'verified'
      shell: bash
      env:
        INPUT_GITHUB_TOKEN: ${{ inputs.github-token }}
        INPUT_RESULT: ${{ steps.fix.outputs.result }}
        INPUT_WORKING_DIRECTORY: ${{ inputs.working-directory }}
      run: |
        "$RUNNER_TEMP/fixvote/bin/python" -I -m fixvote.integrations.action suggest
    - if: steps.fix.outputs.patch != ''
      uses: actions/upload-artifact@v7
      with:
        name: ${{ inputs.artifact-name }}
        path: |
          ${{ steps.fix.outputs.patch }}
          ${{ steps.fix.outputs.result }}
        overwrite: true
    - if: steps.restore.outputs.cache-hit != 'true'
      uses: actions/cache/save@v6
      with:
        path: ${{ steps.paths.outputs.caches }}
        key: ${{ steps.restore.outputs.cache-primary-key }}
