export const id=3364,ids=[3364],modules={23364:((__unused_webpack_module,__webpack_exports__,__webpack_require__)=>{__webpack_require__.r(__webpack_exports__),__webpack_require__.d(__webpack_exports__,{landPush:()=>landPush});async function landPush(workplace){const{plan,journal}=workplace;if(plan.route==="none")return{code:1,output:`This run only reads, so it cannot push.
`};await workplace.checkpoint();const{tip,heads}=journal.state,branch=Object.keys(heads).find(name=>heads[name]?.local===tip);return{code:0,output:branch&&plan.route==="own"?`The action has pushed your work to this run's branch, ${branch}.
`:`The action will push your work when you have finished.
`}}})};
