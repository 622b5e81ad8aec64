# A GitHub Actions workflow that gates pull requests. Save it as .github/workflows/lineage.yml.
# harvester.yaml names the lake and holds the `check` rules. The check needs no warehouse login; `dbt compile` does.
name: lineage

on: pull_request

permissions:
  contents: read
  pull-requests: write

concurrency:
  group: lineage-${{ github.event.pull_request.number }}
  cancel-in-progress: true

jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: pip install "git+$HARVESTER_URL"
        env:
          HARVESTER_URL: ${{ vars.HARVESTER_URL }} # the git URL of lineage-harvester
      - name: Compile the dbt project
        if: hashFiles('dbt_project.yml') != ''
        env:
          DBT_ENV_SECRET_PASSWORD: ${{ secrets.DBT_PASSWORD }} # for the target `ci` in your profiles.yml
        run: |
          python -m venv "$RUNNER_TEMP/dbt"
          "$RUNNER_TEMP/dbt/bin/pip" install dbt-core dbt-postgres # or your adapter
          "$RUNNER_TEMP/dbt/bin/dbt" deps
          "$RUNNER_TEMP/dbt/bin/dbt" compile --target ci
      - name: Check the change
        shell: bash
        env:
          BASE: ${{ github.event.pull_request.base.sha }}
          HARVESTER_KEY: ${{ secrets.HARVESTER_KEY }} # if your harvests set it; changed constants need it to show
          # For a lake in S3. Read access is enough.
          AWS_ACCESS_KEY_ID: ${{ secrets.LAKE_ACCESS_KEY_ID }}
          AWS_SECRET_ACCESS_KEY: ${{ secrets.LAKE_SECRET_ACCESS_KEY }}
          AWS_REGION: ${{ vars.LAKE_REGION }}
        run: |
          git diff -z --name-only --diff-filter=d "$BASE"...HEAD -- 'sql/*.sql' > "$RUNNER_TEMP/changed"
          mapfile -d '' files < "$RUNNER_TEMP/changed"
          [ ! -f target/manifest.json ] || files+=(target)
          [ "${#files[@]}" -gt 0 ] || { echo "No SQL changes." > "$RUNNER_TEMP/comment.md"; exit 0; }
          waivers=()
          [ ! -f waivers.yaml ] || waivers=(--waivers waivers.yaml)
          harvester check --format markdown "${waivers[@]}" -- "${files[@]}" |
            tee "$RUNNER_TEMP/comment.md" >> "$GITHUB_STEP_SUMMARY"
      - name: Keep one comment up to date
        # A fork's token cannot comment.
        if: ${{ !cancelled() && github.event.pull_request.head.repo.full_name == github.repository }}
        shell: bash
        env:
          GH_TOKEN: ${{ github.token }}
          ISSUES: repos/${{ github.repository }}/issues
          NUMBER: ${{ github.event.pull_request.number }}
        run: |
          comment="$RUNNER_TEMP/comment.md"
          [ -s "$comment" ] || echo "### The lineage check could not run. See its log." > "$comment"
          printf '\n<!-- lineage check -->\n' >> "$comment"
          ours='.[] | select(.user.login == "github-actions[bot]" and (.body | contains("<!-- lineage check -->"))) | .id'
          id=$(gh api --paginate "$ISSUES/$NUMBER/comments" --jq "$ours" | tail -n 1)
          if [ -n "$id" ]; then
            gh api --silent --method PATCH "$ISSUES/comments/$id" --field "body=@$comment"
          else
            gh api --silent "$ISSUES/$NUMBER/comments" --field "body=@$comment"
          fi
